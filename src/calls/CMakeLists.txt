sprof_component(calls USES record probes)
