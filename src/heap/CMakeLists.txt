sprof_component(heap USES record probes)
