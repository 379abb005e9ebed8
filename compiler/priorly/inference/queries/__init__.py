"""Query evaluation: name binding, expression rewriting, integration planning and error bounds."""
