"""Responsive SVG charts: paths scale with the page width, but text and strokes do not."""
