"""The metrics and the example alert rules, as Prometheus reads them."""

import re
from pathlib import Path

from harness.commands import output
from serving import PEOPLE, PUBLISH, following, source, written

PROMTOOL = "/labs/promtool/promtool"
RULES = Path("/src/deploy/prometheus/alerts.yml")
MANUAL = Path("/src/docs/serve.md")


def test_each_rule_fires_when_it_should_and_has_a_runbook():
    cases = RULES.with_name("alerts.test.yml")
    assert "SUCCESS" in output(PROMTOOL, "test", "rules", cases)
    alerts = re.findall(r"alert: (\w+)", RULES.read_text())
    assert alerts == re.findall(r"### (Whosit\w+)", MANUAL.read_text())
    assert [it.lower() for it in alerts] == re.findall(r"serve\.md#(\w+)", RULES.read_text())
    assert set(alerts) == set(re.findall(r'alertname="(\w+)"', cases.read_text()))


def test_so_does_each_rule_for_slurm():
    rules, cases = (RULES.with_name(f"slurm-alerts{it}.yml") for it in ["", ".test"])
    assert "SUCCESS" in output(PROMTOOL, "test", "rules", cases)
    alerts = re.findall(r"alert: (\w+)", rules.read_text())
    assert alerts == re.findall(r"`(Whosit\w+)`", MANUAL.with_name("slurm.md").read_text())
    assert alerts == re.findall(r'alertname="(\w+)"', cases.read_text())


def test_the_rules_and_the_manual_name_the_metrics_that_there_are(start_serve, tmp_path):
    toml = source(written(tmp_path / "dump.ldif", PEOPLE)) + "name = 'a \"lab\"'\n" + PUBLISH
    publisher = start_serve(toml, anonymous=True, check_passwords=True)
    names = set()
    for serve in publisher, start_serve(following(publisher.url)):
        page = serve.get("/metrics").body.decode()
        # promtool reads the older format, in which a counter's description has the suffix too.
        for counter in re.findall(r"# TYPE (\w+) counter", page):
            page = page.replace(f" {counter} ", f" {counter}_total ")
        output(PROMTOOL, "check", "metrics", stdin=page)
        names |= set(re.findall(r"(?m)^whosit_(\w+)", page))
    assert set(re.findall(r"whosit_(\w+)", RULES.read_text())) <= names
    table = MANUAL.read_text().split("## Metrics")[1].split("\n## ")[0]
    first_column = "".join(re.findall(r"(?m)^\|(.*?)\|", table))
    assert set(re.findall(r"`(\w+)", first_column)) == names
