"""Lets botocore remember what it works out anew for each session and client, though it never changes.

Every test still gets its own sessions and clients, with their own settings, handlers and connections.
They share only what follows from botocore's code and data files. The processes that tests start have
botocore as it comes.
"""

from botocore import client, hooks, httpsession, loaders, regions


def install():
    creator = client.ClientCreator
    _remember(loaders.JSONFileLoader, "load_file", lambda _, path: path)
    _remember(hooks, "accepts_kwargs", _code_of)
    _remember(hooks.EventAliaser, "_alias_event_name", lambda _, name: name)
    # Each file is now read once, so its data can be told by its id.
    _remember(client, "ServiceModel", lambda data, service_name: (id(data), service_name))
    _remember(regions, "EndpointProvider", lambda ruleset_data, **_: id(ruleset_data))
    _remember(creator, "_create_name_mapping", lambda _, model: model)
    # Each client's class adds to its methods, so it gets a copy.
    _remember(creator, "_create_methods", lambda _, model: model, hand_out=dict)
    # The sandbox speaks plain HTTP. For HTTPS, urllib3 makes a context of its own when it has none.
    httpsession.URLLib3Session._get_ssl_context = lambda _: None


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
