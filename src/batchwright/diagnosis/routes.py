"""Whether a subnet reaches the services that a job needs (OP15). Network ACLs are not read."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

from batchwright.aws import capacity
from batchwright.aws.client import Aws
from batchwright.model.values import Json

TO_JOIN = ("ecs", "ecs-agent", "ecs-telemetry")
TO_PULL_FROM_ECR = ("ecr.api", "ecr.dkr", "s3")
INTERNET = "the internet"  # which no endpoint stands in for

_OTHER_WAYS = (
    *("TransitGatewayId", "VpcPeeringConnectionId", "InstanceId", "NetworkInterfaceId", "CoreNetworkArn"),
    *("EgressOnlyInternetGatewayId", "LocalGatewayId", "CarrierGatewayId"),
)


class Passage(NamedTuple):
    """Only a subnet that surely cannot reach what is needed has a `remedy`."""

    in_words: str
    remedy: str = ""
    is_certain: bool = True


class Routes:
    """Reads each VPC once."""

    def __init__(self, aws: Aws) -> None:
        self._tables = cache(partial(capacity.route_tables, aws))
        self._endpoints = cache(partial(capacity.endpoints, aws))

    def reach(self, subnet: Json, needed: Sequence[str], has_public_address: bool) -> Passage:
        routes = [route for route in self._routes_of(subnet) if route.get("State") != "blackhole"]
        if any(route.get("NatGatewayId") for route in routes):
            return Passage("it has a NAT gateway")
        gateways = [route for route in routes if route.get("GatewayId", "local") != "local"]
        to_internet = [route for route in gateways if route["GatewayId"].startswith("igw-")]
        if to_internet and has_public_address:
            return Passage("it has an internet gateway and public addresses")
        available = (one for one in self._endpoints(subnet["VpcId"]) if one["State"].lower() == "available")
        services = [one["ServiceName"] for one in available]
        lacking = [name for name in needed if not any(service.endswith(f".{name}") for service in services)]
        if not lacking:
            return Passage("it has the VPC endpoints")
        # An endpoint for S3 is a route to a prefix list. Any other gateway, or IPv6, may lead anywhere.
        is_open = any(
            route not in to_internet and not route.get("DestinationPrefixListId") for route in gateways
        )
        is_open |= any("DestinationIpv6CidrBlock" in route for route in to_internet)
        if is_open or any(route.get(way) for route in routes for way in _OTHER_WAYS):
            in_words = "its routes lead to another network or an appliance, which is not followed"
            return Passage(in_words, is_certain=False)
        has, ways = "no NAT or internet gateway", ["add a NAT gateway"]
        if to_internet:
            has = "only an internet gateway, which is no use without a public address"
            ways.insert(0, "assign public addresses")
        if INTERNET not in lacking:
            ways.append("add those VPC endpoints")
        return Passage(f"it cannot reach {', '.join(lacking)}: it has {has}", " or ".join(ways))

    def _routes_of(self, subnet: Json) -> list[Json]:
        """From the subnet's own route table, or else the VPC's main one."""
        tables = self._tables(subnet["VpcId"])
        pairs = [(link, table) for table in tables for link in table.get("Associations", ())]
        own = [table for link, table in pairs if link.get("SubnetId") == subnet["SubnetId"]]
        found = own or [table for link, table in pairs if link.get("Main")]
        return list(found[0].get("Routes", ())) if found else []
