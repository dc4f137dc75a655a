"""MACHINE_RESOURCE_INVENTORY_<NAME>: a program that says what the host has of a resource."""

from minicondor.classad import ClassAd, parseOne
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.arguments import split_words
from minicondor.words import split_list

from ..host.interface import Host
from .machine_attributes import MachineAttributes
from .resources import INVENTORY, Items, inventory_names

TIMEOUT = 20.0


async def take_inventory(
    host: Host, config: Config, attributes: MachineAttributes, probed: Items
) -> Items:
    """A program that fails leaves its resource as the startd found it, or else empty."""
    found = dict(probed)
    for typed in inventory_names(config):
        name = next((known for known in probed if known.lower() == typed.lower()), typed)
        try:
            command = split_words(config.text(INVENTORY + name))
            result = await host.families.run_command(command, host.accounts.own, TIMEOUT)
            if result.status:
                raise MinicondorError(f"{command[0]}: {result.error_line}")
            found[name], others = read_inventory(name, parseOne(result.output))
        except MinicondorError as error:
            host.log.info(f"{INVENTORY}{name} failed: {error}")
            others = {} if name in found else {f"{name}OfflineReason": str(error)}
            found.setdefault(name, 0)
        attributes.publish(f"inventory {name}", others)
    return found


def read_inventory(name: str, output: ClassAd) -> tuple[int | list[ClassAd], dict[str, object]]:
    """The count or the items, and the other attributes, which go into the slots' ads."""
    others = dict(output)
    if (ids := output.text(detected := f"Detected{name}")) is None:
        if (count := output.integer(detected, -1)) < 0:
            raise MinicondorError(f'it printed neither {detected} = COUNT nor {detected} = "IDS"')
        return count, others
    items = []
    for id in dict.fromkeys(split_list(ids)):
        items.append(item := ClassAd({"Id": id}))
        for key in ("Common", id.replace("-", "_")):
            if isinstance(properties := output.get(key), ClassAd):
                item.update(properties)
        item["Id"] = id
    return items, {key: value for key, value in others.items() if not isinstance(value, ClassAd)}
