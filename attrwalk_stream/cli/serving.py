"""The command that serves a store over HTTP."""

from attrwalk_stream.cli.options import Listening, StoreOption, store_folder

USUAL_PORT = 8000


def serve(*, store: StoreOption = None, listening: Listening | None = None) -> None:
    """Serve a store's HTTP API, dashboard and metrics, and follow what other runs add to it.

    Example: `attrwalk serve --store messages --port 8000`
    """
    from attrwalk_stream.serving.address import Address
    from attrwalk_stream.store.files import require_store
    from attrwalk_stream.system.signals import stop_signal

    folder, address = store_folder(store), Address(**(listening or Listening()).address(USUAL_PORT))
    require_store(folder)
    with address.bound() as listener:
        from attrwalk_stream.serving.follower import Follower
        from attrwalk_stream.serving.server import serving

        follower = Follower(folder)
        follower("status", {})
        with stop_signal() as stop, serving(follower, folder, address, listener):
            stop.wait()
