pkg_check_modules(SYMBOL_LIBRARIES REQUIRED IMPORTED_TARGET libdw libelf libdeflate liblzma libzstd)
find_package(Threads REQUIRED)
find_library(IBERTY iberty REQUIRED)

sprof_room(symbols USES base LIBRARIES PkgConfig::SYMBOL_LIBRARIES ${IBERTY} ${CMAKE_DL_LIBS}
                                       Threads::Threads)
