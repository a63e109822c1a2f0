sprof_component(runtimes USES base os symbols)
