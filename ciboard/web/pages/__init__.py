"""A repository's pages, which arrange what `ciboard.metrics` gives them.

The view of a page is in `NAME.py`, its template in `templates/pages/NAME.html`, and what outgrows the view's file in
`NAME_*.py`. What several pages share is in `parts/`.
"""
