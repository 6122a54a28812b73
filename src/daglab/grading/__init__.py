"""`daglab grade`: hand-ins -> answers -> marks -> gradebook and report."""
