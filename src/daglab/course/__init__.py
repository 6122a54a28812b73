"""The course as files: building, validating, handing out and grading notebooks."""
