"""Accessibility checks by axe-core."""

from tests.support.app import ROOT

AXE = ROOT / "frontend/node_modules/axe-core/axe.min.js"
FINDINGS = """async options => {
  const { violations } = await axe.run({ resultTypes: ["violations"], preload: false, ...options });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map(node => `${id}: ${node.html} ${node.failureSummary}`));
}"""


def findings(tab, **options):
    if not tab.page.evaluate("'axe' in window"):
        tab.page.evaluate(AXE.read_text())
    return tab.page.evaluate(FINDINGS, options)


def assert_accessible(tab):
    assert findings(tab) == []
