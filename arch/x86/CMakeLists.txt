sprof_room(arch USES base)
