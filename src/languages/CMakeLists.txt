sprof_component(languages USES base)
