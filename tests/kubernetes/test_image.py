"""No image is built here. These keep its recipe in step with the workspace and the chart."""

import re
import unittest

from .harness import ROOT, parse_yaml

DOCKERFILE = (ROOT / "packaging/Dockerfile").read_text()
WORKSPACE = (ROOT / "Cargo.toml").read_text()


def of_workspace(key: str) -> list[str]:
    (line,) = re.findall(rf"^{key} = (.*)$", WORKSPACE, re.MULTILINE)
    return re.findall(r'"(.*?)"', line)


class Recipe(unittest.TestCase):
    def test_it_builds_with_the_rust_that_the_workspace_asks_for(self) -> None:
        self.assertEqual(re.findall(r"^FROM rust:([\d.]+)", DOCKERFILE, re.MULTILINE), of_workspace("rust-version"))

    def test_the_builder_is_sent_every_member_of_the_workspace(self) -> None:
        rules = (ROOT / "packaging/Dockerfile.dockerignore").read_text().splitlines()
        sent = [ROOT / rule[1:] for rule in rules if rule.startswith("!")]
        self.assertEqual([each for each in sent if not each.exists()], [])
        for member in of_workspace("members"):
            self.assertTrue(any((ROOT / member).is_relative_to(each) for each in sent), member)

    def test_the_chart_has_the_version_and_the_user_of_the_image(self) -> None:
        chart, values = (
            parse_yaml((ROOT / f"packaging/helm/decant/{name}.yaml").read_text()) for name in ("Chart", "values")
        )
        self.assertEqual([chart["appVersion"]], of_workspace("version"))
        self.assertIn("\nUSER {runAsUser}:{runAsGroup}\n".format(**values["podSecurityContext"]), DOCKERFILE)
