"""Lets botocore remember what it works out anew for each session and client, though it never changes.

Every test still gets its own sessions and clients, with their own settings, handlers and connections.
They share only what follows from botocore's code and data files. The processes that tests start have
botocore as it comes.
"""

import copy

from botocore import client, hooks, httpsession, regions


def install():
    creator = client.ClientCreator
    _remember(hooks, "accepts_kwargs", _code_of)
    _remember(hooks.EventAliaser, "_alias_event_name", lambda _, name: name)
    # Data is told by its id, and never shared between loaders, since moto's loader adds to what it reads.
    _remember(client, "ServiceModel", lambda data, service_name: (id(data), service_name))
    _remember(regions, "EndpointProvider", lambda ruleset_data, **_: id(ruleset_data))
    _remember(creator, "_create_name_mapping", lambda _, model: model)
    # Each client's class adds to its methods, so it gets a copy.
    _remember(creator, "_create_methods", lambda _, model: model, hand_out=dict)
    # The sandbox speaks plain HTTP. For HTTPS, urllib3 makes a context of its own when it has none.
    httpsession.URLLib3Session._get_ssl_context = lambda _: None
    hooks._PrefixTrie = _Handlers


class _Handlers(hooks._PrefixTrie):
    """Each client copies its session's tree of handlers. Here a branch is copied only as it is changed."""

    def __init__(self):
        super().__init__()
        self._own = {}

    def __copy__(self):
        other = _Handlers()
        other._root, self._own = self._root, {}
        return other

    def append_item(self, key, *args, **kwargs):
        self._take_branch(key)
        super().append_item(key, *args, **kwargs)

    def remove_item(self, key, value):
        self._take_branch(key)
        super().remove_item(key, value)

    def _take_branch(self, key):
        node = self._root = self._take(self._root)
        for part in key.split("."):
            children = node["children"]
            if part not in children:
                return
            node = children[part] = self._take(children[part])

    def _take(self, node):
        if id(node) not in self._own:
            node = {**node, "children": dict(node["children"]), "values": copy.copy(node["values"])}
            self._own[id(node)] = node
        return node


def _remember(owner, name, key, hand_out=lambda value: value):
    """`key` takes the same arguments. They are kept, so that no other object can get the id of one."""
    work_out, known = getattr(owner, name), {}

    def remembered(*args, **kwargs):
        if (found := key(*args, **kwargs)) not in known:
            known[found] = work_out(*args, **kwargs), args, kwargs
        return hand_out(known[found][0])

    setattr(owner, name, remembered)


def _code_of(handler):
    """Handlers are often closures, partials and bound methods, made anew from the same code."""
    handler = getattr(handler, "func", handler)
    return getattr(handler, "__code__", None) or type(handler)
