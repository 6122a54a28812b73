"""`daglab publish`: the site, slides, guide and notebook copies, all from the built lessons."""
