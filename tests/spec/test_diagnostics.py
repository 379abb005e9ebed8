import pytest

from priorly.errors import Diagnostic, SourcePosition, SpecError
from priorly.spec import load_spec

RULE = "decision: {go: P(p > 0.5) > 0.9}\n"

# ‹ marks the character at which the message must point.
CASES = [
    ("‹dta: {successes: 3}", "Did you mean `data`?"),
    ("likelihood: ‹Poison", "Did you mean `poisson`?"),
    ("likelihood: {family: ‹binomal}", "Did you mean `binomial`?"),
    ("likelihood: {family: normal, ‹sdd: 1}", "Did you mean `sd`?"),
    ("likelihood: ‹negative_binomial", "give `successes`"),
    ("likelihood: ‹{family: normal, sd: 1, variance: 1}", "`sd` or `variance`"),
    ("likelihood: {family: normal, sd: ‹0}", "above 0"),
    ("likelihood: {family: binomial, fractional: ‹maybe}", "true or false"),
    ("likelihood: {family: categorical, categories: [a, ‹a]}", "twice"),
    ("prior: ‹Beta(2, 8)", "{family: beta, alpha: 2, beta: 8}"),
    ("prior: ‹beta", "needs `alpha` and `beta`"),
    ("prior: ‹{alpha: 1, beta: 1}", "needs `family`"),
    ("prior: {family: beta, alpha: ‹-1/2, beta: 1}", "`alpha` must be"),
    ("prior: {family: beta, alpha: ‹inf, beta: 1}", "`alpha` must be"),
    ("prior: {family: beta, alpha: ‹1e-400, beta: 1}", "1e-308"),
    ("prior: {family: beta, alpha: ‹1 < 2, beta: 1}", "`alpha` must be"),
    ("prior: {family: beta, mean: ‹30%, sd: 0.1}", "Write `0.3`"),
    ("prior:\n  family: beta\n  beta: 1\n  alpha: ‹1,5", "decimal point"),
    ("prior: {family: gamma, shape: 1, rate: 1, ‹scale: 1}", "`rate` and `scale`"),
    ("prior: {family: beta, quantiles: {‹50: 0.3}}", "below 1"),
    ("prior: {family: flat, lower: ‹2, upper: 1}", "below `upper`"),
    ("prior: {family: flat, ‹weight: 2}", "mixture"),
    ("prior: {family: mixture, components: {a: ‹uniform}}", "no `weight`"),
    ("prior: {family: mixture, components: ‹{a: {family: flat, weight: 0}}}", "every weight"),
    ("prior: {family: discrete, values: [0.1, ‹x]}", "must be a number"),
    ("prior: {family: discrete, values: [0.1, 0.2], weights: ‹[1]}", "one weight for each"),
    ("prior: {family: discrete, values: [0.1, 0.2], weights: [1, ‹-1]}", "0 or more"),
    ("prior: {family: discrete, values: {from: 0, to: 1, count: ‹1e13}}", "at most 250,000"),
    ("prior: {family: discrete, values: {from: 0, to: 1, ‹cuont: 3}}", "Did you mean `count`?"),
    ("level: ‹95", "`0.95`"),
    ("level: ‹95%", "`0.95`"),
    ("title: ‹[a, b]", "must be text"),
    ("data: ‹d.csv", "file: data.csv"),
    ("data: {‹sucesses: 1, trials: 2}", "Did you mean `successes`?"),
    ("data: {file: d.csv, values: x, ‹wher: {a: 1}}", "Did you mean `where`?"),
    ("data: {file: d.csv, values: x, where: {a: {‹minn: 1}}}", "Did you mean `min`?"),
    ("data: {file: d.csv, values: x, missing: ‹drop}", "`skip` or `0`"),
    ("data: {file: d.csv, ‹groups: {a: {}}}", "`by`"),
    ("data: {values: [1, ‹[2]]}", "flat list"),
    ("data: {groups: {a: ‹3}}", "must have fields"),
    ("data: {groups: {a: {values: 1, ‹missing: skip}}}", "Move it up"),
    ('data: {file: ‹"C:\\temp\\new.csv", values: x}', "single quotes"),
    ("compare: {better: ‹high}", "Did you mean `higher`?"),
    ("decision: {‹undecided: 1 > 0}", "Rename"),
    ("‹design: {size: 10}", "Add `decision`"),
    (RULE + "‹design: {scenarios: {a: 0.1}}", "`size` or `find_size`"),
    (RULE + "design: {size: ‹{a: 1, b: 2}}", "{groups:"),
    (RULE + "design: {size: 9, stop_on: [‹goo]}", "Did you mean `go`?"),
    (RULE + "design: {size: 9, scenarios: {a: ‹posteror}}", "`posterior`"),
    (RULE + "design: {find_size: ‹{verdict: go}}", "`given`"),
    (RULE + "design: {find_size: {verdict: go, scenario: ‹a, at_least: 0.8}}", "no scenario"),
    ("report: {digits: ‹2.5}", "whole number"),
    ("analyses: {a: {‹analyses: {}}}", "not a key of an analysis"),
    ("prior: flat\nanalyses:\n  a: {likelihood: poisson}\n  ‹b: {level: 0.9}", "no `likelihood`"),
    # Other tools' synonyms, and misplaced keys.
    ("likelihood: ‹gaussian", "Did you mean `normal`?"),
    ("likelihood: ‹Normal(mu, 2)", "Did you mean `normal`?"),
    ("likelihood: ‹dirichlet", "That is a prior."),
    ("likelihood: {family: normal, ‹sigma: 2}", "Did you mean `sd`?"),
    ("likelihood: {family: binomial, ‹trials: 9}", "belongs under `data`"),
    ("likelihood: ‹{type: normal}", "`family` in place of `type`"),
    ("prior: ‹binomial", "conjugate prior is `beta`"),
    ("prior: ‹{beta: {alpha: 1, beta: 1}}", "Write `family: beta`"),
    ("prior: ‹{a: flat, b: jeffreys}", "under `groups`"),
    ("prior: {family: beta, ‹parameters: {alpha: 1, beta: 1}}", "move what is under it"),
    ("prior: {family: normal, mean: ‹–1, sd: 1}", "hyphen"),
    ("prior: {family: normal, mean: ‹$50, sd: 1}", "without a unit"),
    ("prior: beta\n  ‹alpha: 1", "`family: beta`"),
    ("‹trials: 9", "belongs under `data`"),
    ("data: {values: 1, ‹questions: {a: p}}", "top level"),
    ("data: {‹a: {values: 1}}", "under `groups`"),
    ("data: {file: d.csv, values: x, ‹filter: {a: 1}}", "Did you mean `where`?"),
    ("data: {successes: 1, ‹failures: 2}", "Its fields are"),
    ("sensitivity: {alpha: ‹2}", "whole prior"),
    # Inside expressions, however they are quoted or folded.
    ("questions:\n  q: P(p ‹^ 2 > 1)", "**"),
    ('questions: {é: "P(p[\\"a b\\"] ‹= 1)"}', "=="),
    ("questions:\n  q: 'P(p[''a b''] ‹= 1)'", "=="),
    ("questions:\n  q: >\n    P(p > 0.1 and\n      p < ‹5%)", "0.05"),
    ("questions:\n  q: P(p > 0.1\n    ‹& p < 1)", "`and`"),
    ("questions:\n  q: p +‹", "missing at the end"),
    # YAML itself.
    ("level: 0.9\n‹level: 0.8", "repeated"),
    ("title: ‹!!str 5", "tags"),
    ("title: ‹!!python/object/apply:os.getpid []", "tags"),
    ("questions: {low: Q(p, ‹0.05)}", "quotes"),
    ("questions: {wins: P(p‹[b] > p[a])}", "quotes"),
    ("prior: {family: flat, why: Flat, ‹for now}", "quotes"),
    ("data: {‹successes:3, trials: 9}", "`successes: 3`"),
    ("data: {successes: 3 trials‹: 9}", "comma"),
    ("data: ‹{successes: 3, trials: 9", "Add the `}`"),
    ("likelihood: binomial\nprior: flat\ndata: {values: ‹[1, 0", "Add the `]`"),
    ("data: {successes: 1,‹204, trials: 9}", "thousands"),
    ("title: é\ndata: {values: [950, 1‹,200, 870]}", "part of a number"),
    ("data: {values: [1‹,5, 2,25, 3]}", "part of a number"),
    ("data:\n  success: ‹> 0", "{above: 0}"),
    ("title: ‹“Trial: phase II”", "curly"),
    ("title:‹\xa0A", "ordinary space"),
    ("level: 0.9\ntitle:‹\xa0A", "ordinary space"),
    ("data:\n‹\xa0\xa0values: [1]", "ordinary spaces"),
    ("‹```yaml\ntitle: A", "Markdown"),
    ("title: Trial‹: phase II", "quotes"),
    ("title: ‹'Open", "never closed"),
    ('title: "A" ‹and B', "quotes"),
    ("title: ‹*Bold*", "quotes"),
    ("title: ‹`p` again", "quotes"),
    ("title: a‹\x1b[31m", "control character"),
    ("data:\n‹\tvalues: [1]", "tab"),
    ("data:\n    successes: 1\n  ‹trials: 2", "same column"),
    ('data: {file: "C:‹\\data.csv"}', "single quotes"),
    ("title: a\n---\n‹title: b", "second YAML document"),
    ("analyses: &all {again: {analyses: ‹*all}}", "inside the part"),
]


@pytest.mark.parametrize(("marked", "expected"), CASES)
def test_single_error_gives_one_located_diagnostic(get_diagnostics, marked, expected):
    (diagnostic,) = get_diagnostics(marked.replace("‹", ""))
    before = marked.partition("‹")[0].split("\n")
    assert (diagnostic.place.line, diagnostic.place.column) == (len(before), len(before[-1]) + 1)
    assert expected in f"{diagnostic.cause} {diagnostic.fix}"
    assert diagnostic.fix


def test_independent_errors_are_reported_in_order(get_diagnostics):
    actual = get_diagnostics("""
        likelihood: poisson
        questions:
          a: P(rate ^ 2)
          b: [1]
          c: P(rate = 2)
        prior: {family: gamma, shape: -1, rate: x}
        data: {totl: 3, n: 2}
        level: 95
        reprot: {}
        sensitivity: {a: jefreys, b: {family: gamma, shape: 1}}
    """)
    assert [diagnostic.place.line for diagnostic in actual] == [3, 4, 5, 6, 6, 7, 8, 9, 10, 10]


@pytest.mark.parametrize(
    "typed", ["1,2,3,4,5", "1, 2,3, 4, 5", "1,2,3, 4,5", "1,2,\n 3,4,\n 5", "1, 2, 3, 4, 5,"]
)
def test_irregular_list_spacing_is_accepted(load_yaml, typed):
    assert load_yaml(f"data: {{values: [{typed}]}}").data.fields["values"].value == [1, 2, 3, 4, 5]


def test_misspelt_key_is_not_reported_missing(get_diagnostics):
    (diagnostic,) = get_diagnostics("likelihood: binomial\npriors: uniform")
    assert diagnostic.fix == "Did you mean `prior`?"


def test_inherited_error_is_reported_once(get_diagnostics):
    assert len(get_diagnostics("prior: beta\ndata: {valeus: 1}\nanalyses: {a: {}, b: {}}")) == 2


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (None, "no such spec file"),
        (b"", "no `likelihood`"),
        (b"- a\n- b\n", "a spec must be keys with values"),
        (b"variant,converted\na,1\n", "a spec must be keys with values"),
        (b"PK\x03\x04\x81\x8d\x00\x00\x90", "not a text file"),
    ],
)
def test_non_spec_file_is_rejected(tmp_path, registry, content, expected):
    path = tmp_path / "s.yaml"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(SpecError, match=expected) as caught:
        load_spec(path, registry)
    assert str(caught.value).startswith(str(path))


def test_long_line_is_truncated_around_error():
    text = "x" * 5000 + "東京\t BAD" + "y" * 5000
    position = SourcePosition("f", 1, 5005, text, 3)
    _, line, carets = str(Diagnostic("cause", None, position)).split("\n")
    assert len(line) < 130
    assert carets == " " * (line.index("BAD") + 2) + "^^^"


def test_diagnostic_escapes_control_characters(get_diagnostics):
    (diagnostic,) = get_diagnostics('"\\e[2J\\x9b\\u202e\\nfake.yaml:1: x": 1')
    assert not set("\x1b\x9b\u202e") & set(str(diagnostic))
    assert "\nfake" not in str(diagnostic)


@pytest.mark.parametrize(
    "line",
    [
        "data: {database: postgresql://me:hunter2@host/db, valeus: x}",
        "data: {database: postgresql://me:hunter2@host/db",
        "data: {postgresql://me:hunter2@host/db}",
        "data: {database: postgresql:/me:hunter2@host/db, valeus: x}",
        "data: {database: me:hunter2@host/db, valeus: x}",
        "data: postgresql://me:hunter2@host/db",
        "data: {database: 'host=h password=hunter2', valeus: x}",
        "data: {database: {env: URL, password: hunter2}}",
    ],
)
def test_diagnostics_mask_passwords(get_diagnostics, line):
    assert "hunter2" not in repr(get_diagnostics(line))
