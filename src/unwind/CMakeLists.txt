# Not -lunwind, which pkg-config advises: that would take over libstdc++'s exception handling.
find_library(UNWIND_GENERIC unwind-generic REQUIRED)
find_library(ZYDIS Zydis REQUIRED)

sprof_room(unwind USES base arch symbols LIBRARIES ${UNWIND_GENERIC} ${ZYDIS})
