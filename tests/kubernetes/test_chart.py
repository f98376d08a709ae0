"""What the chart makes, as a real API server and its controllers see it."""

import json
import unittest

from lab.kubernetes import helm, objects
from lab.kubernetes.api import Api, Object
from lab.layout import LabError

from .harness import ROOT, Release, admin, eventually, new_namespace, parse_yaml, path, plane, render, status

EVERYTHING: Object = {
    "image": {"repository": "team/decant", "tag": "1.10", "pullSecrets": ["pull"]},
    "settings": {"public_url": "https://ops.example.com:8443/decant/"},
    "env": {"DECANT_LOG": "decant=debug", "RUST_BACKTRACE": 1},
    "secretEnv": {"DECANT_SECRET_KEY": {"name": "secrets", "key": "key"}},
    "secretFiles": ["pinot.tls"],
    "persistence": {"size": "1Gi", "storageClass": "fast"},
    "ingress": {"enabled": True, "className": "inner", "tlsSecret": "certificate"},
    "serviceMonitor": {"enabled": True, "token": {"name": "secrets"}, "labels": {"release": "monitoring"}},
    "prometheusRule": {"enabled": True},
    "podLabels": {"team": "data"},
    "podAnnotations": {"owner": "data"},
    "nodeSelector": {"pool": "tools"},
    "tolerations": [{"key": "tools", "operator": "Exists"}],
}


def restarting(*namespaces: str) -> Object:
    restarters = {f"pods{at}": {"kubernetes": {"namespace": each}} for at, each in enumerate(namespaces)}
    return {"settings": {"restarters": restarters}}


def rights(account: Api, namespace: str) -> set[tuple[str, str]]:
    review = account.call(
        "POST", "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", {"spec": {"namespace": namespace}}
    )
    rules = review["status"]["resourceRules"]
    granted = {(verb, resource) for rule in rules for verb in rule["verbs"] for resource in rule["resources"]}
    # Everybody may ask who they are, and what they may do.
    return {(verb, resource) for verb, resource in granted if not resource.startswith("selfsubject")}


class Defaults(unittest.TestCase):
    release: Release

    @classmethod
    def setUpClass(cls) -> None:
        cls.release = Release({})

    def test_the_pod_is_restricted_and_writes_its_data_to_a_claim(self) -> None:
        pod = self.release.pod()["spec"]
        (container,) = pod["containers"]
        self.assertTrue(container["securityContext"]["readOnlyRootFilesystem"])
        (mount,) = (each for each in container["volumeMounts"] if each["name"] == "data")
        self.assertIn(f'data = "{mount["mountPath"]}/', self.release.settings())
        claim = {"claimName": self.release.only("persistentvolumeclaims")["metadata"]["name"]}
        self.assertIn({"name": "data", "persistentVolumeClaim": claim}, pod["volumes"])

    def test_the_service_leads_to_the_port_that_decant_listens_on(self) -> None:
        service, pod = self.release.only("services")["spec"], self.release.pod()
        self.assertLessEqual(service["selector"].items(), pod["metadata"]["labels"].items())
        ports = {each["name"]: each["containerPort"] for each in pod["spec"]["containers"][0]["ports"]}
        self.assertIn(f'listen = "0.0.0.0:{ports[service["ports"][0]["targetPort"]]}"', self.release.settings())

    def test_without_a_restarter_the_pod_has_no_token_and_no_rights(self) -> None:
        self.assertEqual([each for each in self.release.pod()["spec"]["volumes"] if "projected" in each], [])
        self.assertEqual(rights(self.release.account(), self.release.namespace), set())

    def test_nothing_optional_is_made(self) -> None:
        for plural in ("ingresses", "servicemonitors", "prometheusrules"):
            self.assertEqual(self.release.all(plural), [], plural)


class EveryOption(unittest.TestCase):
    release: Release

    @classmethod
    def setUpClass(cls) -> None:
        # Helm allows no longer name.
        cls.release = Release(EVERYTHING, name="n" * 53)

    def test_the_pod_gets_its_values(self) -> None:
        pod = self.release.pod()
        (container,) = pod["spec"]["containers"]
        self.assertEqual(container["image"], "team/decant:1.10")
        self.assertIn({"name": "RUST_BACKTRACE", "value": "1"}, container["env"])
        self.assertIn("/etc/decant-secrets/pinot.tls", [each["mountPath"] for each in container["volumeMounts"]])
        self.assertEqual(pod["spec"]["imagePullSecrets"], [{"name": "pull"}])
        self.assertEqual(pod["spec"]["nodeSelector"], EVERYTHING["nodeSelector"])
        self.assertIn(EVERYTHING["tolerations"][0], pod["spec"]["tolerations"])
        self.assertEqual((pod["metadata"]["labels"]["team"], pod["metadata"]["annotations"]["owner"]), ("data", "data"))
        claim = self.release.only("persistentvolumeclaims")["spec"]
        self.assertEqual((claim["storageClassName"], claim["resources"]["requests"]["storage"]), ("fast", "1Gi"))

    def test_the_ingress_has_the_host_and_the_path_of_the_public_url(self) -> None:
        ingress = self.release.only("ingresses")["spec"]
        (rule,) = ingress["rules"]
        (route,) = rule["http"]["paths"]
        self.assertEqual((rule["host"], route["path"]), ("ops.example.com", "/decant"))
        self.assertEqual(ingress["tls"], [{"hosts": ["ops.example.com"], "secretName": "certificate"}])
        self.assertEqual(route["backend"]["service"]["name"], self.release.only("services")["metadata"]["name"])

    def test_prometheus_scrapes_the_job_decant_with_the_token_that_decant_expects(self) -> None:
        monitor = self.release.only("servicemonitors")["spec"]
        labels = self.release.only("services")["metadata"]["labels"]
        self.assertLessEqual(monitor["selector"]["matchLabels"].items(), labels.items())
        self.assertEqual(labels[monitor["jobLabel"]], "decant")
        source = {"secretKeyRef": monitor["endpoints"][0]["authorization"]["credentials"]}
        variables = self.release.pod()["spec"]["containers"][0]["env"]
        self.assertIn({"name": "DECANT_SCRAPERS__PROMETHEUS__TOKEN", "valueFrom": source}, variables)

    def test_the_alert_rules_are_those_of_the_project(self) -> None:
        own = parse_yaml((ROOT / "packaging/alerts.yml").read_text())
        self.assertTrue(own["groups"][0]["rules"])
        self.assertEqual(self.release.only("prometheusrules")["spec"], own)


class Rights(unittest.TestCase):
    def test_a_restarter_may_read_and_evict_the_pods_of_its_namespace_and_nothing_else(self) -> None:
        pinot, other = new_namespace("baseline"), new_namespace()
        release = Release(restarting(pinot, pinot))
        account = release.account()
        self.assertEqual(len([each for each in release.pod()["spec"]["volumes"] if "projected" in each]), 1)
        self.assertEqual(rights(account, pinot), {("get", "pods"), ("create", "pods/eviction")})
        self.assertEqual(rights(account, other) | rights(account, release.namespace), set())

        admin().call("POST", path(pinot, "statefulsets"), objects.stateful_set(1))
        pod = f"{path(pinot, 'pods')}/pinot-server-0"
        eventually("the account sees Pinot's pod", lambda: status(account, "GET", pod) == 200)
        self.assertEqual(status(account, "DELETE", pod), 403)
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "pinot-server-0"}}
        account.call("POST", f"{pod}/eviction", eviction)
        self.assertTrue(objects.is_ending(account.call("GET", pod)))

        release.upgrade({})
        eventually("the rights have gone with the restarter", lambda: not rights(account, pinot))

    def test_two_releases_of_one_name_can_restart_one_pinot(self) -> None:
        pinot = new_namespace()
        for release in [Release(restarting(pinot)) for _ in range(2)]:
            self.assertIn(("create", "pods/eviction"), rights(release.account(), pinot))

    def test_a_restarter_with_its_own_token_or_a_command_is_granted_nothing(self) -> None:
        elsewhere = {"namespace": "pinot", "url": plane().url, "token_file": "token", "ca_file": "ca.pem"}
        restarters = {"pods": {"kubernetes": elsewhere}, "hosts": {"command": ["true"]}}
        rendered = render({"settings": {"restarters": restarters}})
        self.assertNotIn("kind: Role", rendered)
        self.assertNotIn("automountServiceAccountToken: true", rendered)


class Upgrades(unittest.TestCase):
    def test_new_settings_replace_a_pod_that_never_got_ready(self) -> None:
        release = Release({"settings": {"log_format": "wrong"}})
        old = release.pod()["metadata"]["uid"]
        release.upgrade({"settings": {"log_format": "json"}})
        eventually("there is a new pod", lambda: any(each["metadata"]["uid"] != old for each in release.all("pods")))
        self.assertIn('log_format = "json"', release.settings())

    def test_an_existing_claim_takes_the_place_of_a_new_one(self) -> None:
        release = Release({"persistence": {"existingClaim": "kept"}})
        volume = {"name": "data", "persistentVolumeClaim": {"claimName": "kept"}}
        self.assertIn(volume, release.pod()["spec"]["volumes"])
        self.assertEqual(release.all("persistentvolumeclaims"), [])


class Values(unittest.TestCase):
    def refusal(self, values: Object) -> str:
        with self.assertRaises(LabError, msg=json.dumps(values)) as raised:
            render(values)
        return str(raised.exception)

    def test_helm_finds_no_fault(self) -> None:
        for values in ({}, EVERYTHING, restarting("pinot")):
            report = helm.run(plane(), "lint", "--strict", str(helm.CHART), values=values)
            self.assertIn("0 chart(s) failed", report)

    def test_the_values_in_the_manual_give_a_restarter_its_role(self) -> None:
        example = (ROOT / "docs/kubernetes.md").read_text().split("```yaml\n")[1].split("```")[0]
        self.assertIn("kind: RoleBinding", render(parse_yaml(example)))

    def test_a_secret_is_refused_with_its_right_place_and_is_not_repeated(self) -> None:
        secret = "not-for-a-config-map"
        cases: list[tuple[Object, str]] = [
            ({"settings": {"oidc": {"client_secret": secret}}}, "secretEnv.DECANT_OIDC__CLIENT_SECRET"),
            ({"settings": {"webhooks": {"on-call": {"secret": secret}}}}, "secretEnv.DECANT_WEBHOOKS__ON_CALL__SECRET"),
            ({"settings": {"webhooks": {"chat": {"url": secret}}}}, "secretEnv.DECANT_WEBHOOKS__CHAT__URL"),
            ({"settings": {"scrapers": {"own": {"token": secret}}}}, "secretEnv.DECANT_SCRAPERS__OWN__TOKEN"),
            ({"settings": {"clusters": {"east": {"controllers": [f"http://me:{secret}@localhost"]}}}}, "secret_env"),
            ({"env": {"DECANT_SECRET_KEY": secret}}, "secretEnv.DECANT_SECRET_KEY"),
            ({"env": {"AWS_SECRET_ACCESS_KEY": secret}}, "secretEnv.AWS_SECRET_ACCESS_KEY"),
        ]
        for values, place in cases:
            refusal = self.refusal(values)
            self.assertIn(place, refusal)
            self.assertNotIn(secret, refusal)

    def test_values_that_cannot_work_are_refused_with_what_to_set(self) -> None:
        cases: list[tuple[Object, str]] = [
            ({"settings": {"listen": "127.0.0.1:1"}}, "service.port"),
            ({"settings": {"restarters": {"pods": {"kubernetes": {}}}}}, "restarters.pods.kubernetes.namespace"),
            ({"ingress": {"enabled": True}}, "settings.public_url"),
            ({"ingress": {"enabled": True}, "settings": {"public_url": "ops.example.com"}}, "https://"),
            ({"serviceMonitor": {"enabled": True}}, "serviceMonitor.token.name"),
        ]
        for values, remedy in cases:
            self.assertIn(remedy, self.refusal(values))
