"""Translation of formulas into the query languages of search engines. Imports no Django."""
