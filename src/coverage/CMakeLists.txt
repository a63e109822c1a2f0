sprof_component(coverage USES record probes)
