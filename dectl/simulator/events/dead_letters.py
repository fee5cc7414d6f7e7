"""The dead-letter topic."""

import base64
import json
from dataclasses import asdict

from dectl.simulator.events.deliveries import Delivery
from dectl.simulator.events.journal import DeadLetter
from dectl.simulator.events.masking import Mask
from dectl.simulator.state.store import Store


def write(store: Store, delivery: Delivery, at: float, mask: Mask) -> DeadLetter:
    """The original event in Kafka's binary form, with the error's headers."""
    attributes = {
        **mask(delivery.event.attributes),
        "knativeerrorcode": "500",
        "knativeerrordata": base64.b64encode(delivery.error.encode(errors="replace")).decode(),
        "knativeerrordest": f"http://{delivery.resource['function_host']}",
    }
    headers = {"content-type": attributes.pop("datacontenttype")} | {
        f"ce_{name}": value if isinstance(value, str) else json.dumps(value)
        for name, value in attributes.items()
    }
    value = json.dumps(mask(delivery.event.data))
    letter = DeadLetter(at, delivery.pipeline, delivery.deployment, headers, value, delivery.error)
    store.connection.execute(
        "INSERT INTO dead_letters (fields) VALUES (?)", [json.dumps(asdict(letter))]
    )
    return letter


def read(store: Store) -> list[DeadLetter]:
    rows = store.connection.execute("SELECT fields FROM dead_letters ORDER BY position")
    return [DeadLetter(**json.loads(fields)) for (fields,) in rows]
