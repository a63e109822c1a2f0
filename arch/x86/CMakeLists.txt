enable_language(ASM)

sprof_component(arch USES base LIBRARIES Zydis::Zydis)
target_sources(sprof_arch PRIVATE stub_templates.S trap_handler.S)
