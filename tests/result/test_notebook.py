"""A notebook displays the report in a sandboxed iframe."""

from html.parser import HTMLParser

import priorly


def test_repr_html_is_one_sandboxed_iframe():
    spec = {
        "title": 'A "quoted" <b>title</b>',
        "likelihood": "binomial",
        "prior": "uniform",
        "data": {"successes": 2, "trials": 10},
    }
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(priorly.run(spec)._repr_html_())
    ((tag, attributes),) = tags
    assert (tag, attributes["sandbox"]) == ("iframe", "")
    assert "&lt;b&gt;title" in attributes["srcdoc"] and "</html>" in attributes["srcdoc"]
