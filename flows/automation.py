"""An example automation: when a store's roles drift or its accuracy falls, refit it at once.

python flows/automation.py payments
"""

import sys
from datetime import timedelta

from prefect.automations import Automation
from prefect.client.orchestration import get_client
from prefect.events import EventTrigger, Posture, ResourceSpecification, RunDeployment


def refit_on_trouble(name: str) -> Automation:
    with get_client(sync_client=True) as client:
        refit = client.read_deployment_by_name(f"attrwalk-refit/{name}")
    trigger = EventTrigger(
        expect={"attrwalk.roles.drifted", "attrwalk.accuracy.fell"},
        match=ResourceSpecification({"prefect.resource.name": refit.parameters["store"]}),
        posture=Posture.Reactive,
        threshold=1,
        within=timedelta(0),
    )
    action = RunDeployment(source="selected", deployment_id=refit.id, parameters=None, job_variables=None)
    return Automation(name=f"Refit {name} on drift or falling accuracy", trigger=trigger, actions=[action])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python flows/automation.py DEPLOYMENTS_NAME")
    refit_on_trouble(sys.argv[1]).create()
