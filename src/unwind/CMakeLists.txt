sprof_room(unwind USES base arch symbols)
