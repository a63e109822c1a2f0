sprof_component(os USES base arch)
