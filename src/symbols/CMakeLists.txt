sprof_room(symbols USES base)
