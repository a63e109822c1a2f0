find_package(zydis REQUIRED)

sprof_room(arch USES base LIBRARIES Zydis::Zydis)
