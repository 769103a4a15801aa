"""Driving the deployment as its user would: through kubectl and the web UI's API."""

import json
import subprocess
import time

import dagster as dg
import httpx
import yaml

LAUNCH = """mutation($run: ExecutionParams!) {
    launchRun(executionParams: $run) {
        __typename
        ... on LaunchRunSuccess { run { runId } }
        ... on Error { message }
        ... on RunConfigValidationInvalid { errors { message } }
    }
}"""

TERMINATE = "mutation($id: String!) { terminateRun(runId: $id) { __typename ... on Error { message } } }"


def graphql(query, **variables):
    reply = httpx.post("http://127.0.0.1:3000/graphql", json={"query": query, "variables": variables}, timeout=60)
    (result,) = reply.raise_for_status().json()["data"].values()
    assert result["__typename"].endswith("Success"), result
    return result


def kubectl(*arguments, given=None):
    done = subprocess.run(["kubectl", *map(str, arguments)], input=given, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def apply(items, *options):
    return kubectl("apply", "--filename", "-", *options, given=yaml.safe_dump_all(items))


def listed(kind, *options):
    return json.loads(kubectl("get", kind, "--output", "json", *options))["items"]


def wait_for(condition, what, seconds=240, pause=0.5):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(pause)
    return result


class Run:
    def __init__(self, instance, run_id):
        self.instance, self.id = instance, run_id

    @classmethod
    def launch(cls, instance, job, tags, config=None, **selection):
        selector = {"repositoryLocationName": "chromantis", "repositoryName": "__repository__", "jobName": job}
        run = {
            "selector": selector | selection,
            "runConfigData": config or {},
            "executionMetadata": {"tags": [{"key": key, "value": value} for key, value in tags.items()]},
        }
        return cls(instance, graphql(LAUNCH, run=run)["run"]["runId"])

    @classmethod
    def train(cls, instance, first_fold, last_fold, priority=0, **executor):
        """Only the training step, for the seeds 0 and 1."""
        instance.add_dynamic_partitions("fold", list(dict.fromkeys([first_fold, last_fold])))
        tags = {
            "dagster/asset_partition_range_start": f"{first_fold}|0",
            "dagster/asset_partition_range_end": f"{last_fold}|1",
            "dagster/priority": str(priority),
        }
        config = {"execution": {"config": executor}}
        return cls.launch(instance, "__ASSET_JOB", tags, config, assetSelection=[{"path": ["forecasters"]}])

    def terminate(self):
        graphql(TERMINATE, id=self.id)

    def succeeds(self):
        wait_for(lambda: self.instance.get_run_by_id(self.id).is_finished, "the run to end")
        return self.instance.get_run_by_id(self.id).is_success

    def events(self, kind):
        records = self.instance.all_logs(self.id, of_type=dg.DagsterEventType(kind))
        return [record.dagster_event for record in records]

    def errors(self, kind="STEP_FAILURE"):
        return [event.event_specific_data.error.to_string() for event in self.events(kind)]

    def training_interval(self):
        (stats,) = self.instance.get_run_step_stats(self.id, ["forecasters"])
        return stats.start_time, stats.end_time

    def pod_delays(self):
        launched, started = (
            {event.step_key: event.timestamp for event in self.instance.all_logs(self.id, dg.DagsterEventType(kind))}
            for kind in ("STEP_WORKER_STARTING", "STEP_START")
        )
        return {step: round(started[step] - launched[step], 1) for step in started}

    def pods(self, selector="dagster/op=forecasters"):
        return listed("pods", "--selector", f"dagster/run-id={self.id},{selector}")


def evict(pod):
    """As a node drain does."""
    name = pod["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    path = f"/api/v1/namespaces/chromantis/pods/{name}/eviction"
    kubectl("create", "--raw", path, "--filename", "-", given=json.dumps(eviction))
