"""The least that ceph-mgr accepts as a module. The real ones take seconds to load."""
import ceph_module


class MgrModule(ceph_module.BaseMgrModule):
    COMMANDS = []
    MODULE_OPTIONS = []
    NOTIFY_TYPES = []

    def __init__(self, name, modules, this):
        super().__init__(modules, this)

    @staticmethod
    def can_run():
        return True, ""

    def ignore(*_):
        pass

    _register_commands = _register_options = staticmethod(ignore)
    serve = shutdown = notify = _config_notify = ignore


class MgrStandbyModule:
    pass
