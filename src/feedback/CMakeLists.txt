sprof_component(feedback USES load probes)
