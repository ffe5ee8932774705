"""What a stack names and does not manage: roles, networks, AMIs and images."""

import hashlib
import json

from moto.ec2.models.amis import AMIS

ALL_ENDPOINTS = ("ecs", "ecs-agent", "ecs-telemetry", "ecr.api", "ecr.dkr", "s3", "logs")
_DOCKER = "application/vnd.docker.distribution.manifest"


def _policy(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


def make_role(world, name, service, path="/", **statement):
    trust = {
        "Effect": "Allow",
        "Action": "sts:AssumeRole",
        "Principal": {"Service": f"{service}.amazonaws.com"},
    }
    document = _policy({**trust, **statement})
    return world.iam.create_role(RoleName=name, Path=path, AssumeRolePolicyDocument=document)["Role"]["Arn"]


def make_instance_role(world, inline=(), attached=()):
    """The profile `ecsInstanceRole`, whose role is allowed these actions."""
    iam = world.iam
    make_role(world, "instance", "ec2")
    iam.create_instance_profile(InstanceProfileName="ecsInstanceRole")
    iam.add_role_to_instance_profile(InstanceProfileName="ecsInstanceRole", RoleName="instance")
    if inline:
        document = _policy({"Effect": "Allow", "Action": inline, "Resource": "*"})
        iam.put_role_policy(RoleName="instance", PolicyName="own", PolicyDocument=document)
    if attached:
        document = _policy({"Effect": "Allow", "Action": attached, "Resource": "*"})
        arn = iam.create_policy(PolicyName="shared", PolicyDocument=document)["Policy"]["Arn"]
        iam.attach_role_policy(RoleName="instance", PolicyArn=arn)


def make_network(world, way_out=None, endpoints=(), is_public=False):
    """`way_out` is "internet", "nat" or "peer"."""
    ec2 = world.ec2
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.1.0/24")["Subnet"]["SubnetId"]
    ec2.modify_subnet_attribute(SubnetId=subnet, MapPublicIpOnLaunch={"Value": is_public})
    group = ec2.create_security_group(VpcId=vpc, GroupName="batch", Description="batch")["GroupId"]
    if way_out:
        table = ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"]
        ec2.associate_route_table(RouteTableId=table, SubnetId=subnet)
        ec2.create_route(
            RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", **_hop(ec2, way_out, vpc, subnet)
        )
    for name in endpoints:
        kind = "Gateway" if name == "s3" else "Interface"
        ec2.create_vpc_endpoint(
            VpcId=vpc, ServiceName=f"com.amazonaws.us-east-1.{name}", VpcEndpointType=kind
        )
    return {"subnets": [subnet], "securityGroupIds": [group]}


def _hop(ec2, way_out, vpc, subnet):
    if way_out == "internet":
        return {"GatewayId": ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]}
    if way_out == "nat":
        return {"NatGatewayId": ec2.create_nat_gateway(SubnetId=subnet)["NatGateway"]["NatGatewayId"]}
    other = ec2.create_vpc(CidrBlock="10.1.0.0/16")["Vpc"]["VpcId"]
    peering = ec2.create_vpc_peering_connection(VpcId=vpc, PeerVpcId=other)["VpcPeeringConnection"]
    return {"VpcPeeringConnectionId": peering["VpcPeeringConnectionId"]}


def some_ami(world):
    """For x86_64. Every sandbox has moto's images, and describing them all takes a second."""
    first = next(image["ami_id"] for image in AMIS if image["architecture"] == "x86_64")
    (found,) = world.ec2.describe_images(Owners=["amazon"], ImageIds=[first])["Images"]
    return found["ImageId"]


def push(ecr, repository, *architectures):
    """The tag `1`: an index of one image for each architecture, or with none a single image."""
    single = {"schemaVersion": 2, "mediaType": f"{_DOCKER}.v2+json", "layers": []}
    entries = []
    for name in architectures:
        text = json.dumps({**single, "config": {"digest": hashlib.sha256(name.encode()).hexdigest()}})
        digest = ecr.put_image(repositoryName=repository, imageManifest=text)["image"]["imageId"][
            "imageDigest"
        ]
        entries.append(
            {"mediaType": single["mediaType"], "digest": digest, "platform": {"architecture": name}}
        )
    index = {"schemaVersion": 2, "mediaType": f"{_DOCKER}.list.v2+json", "manifests": entries}
    ecr.put_image(
        repositoryName=repository, imageTag="1", imageManifest=json.dumps(index if entries else single)
    )
