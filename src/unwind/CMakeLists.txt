sprof_component(unwind USES base arch symbols LIBRARIES ${UNWIND_GENERIC} Zydis::Zydis)
