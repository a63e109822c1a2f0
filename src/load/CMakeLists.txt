sprof_component(load USES record formats report)
