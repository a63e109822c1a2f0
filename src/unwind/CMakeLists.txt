sprof_room(unwind USES base arch symbols LIBRARIES ${UNWIND_GENERIC} Zydis::Zydis)
