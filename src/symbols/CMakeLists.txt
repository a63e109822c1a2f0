sprof_component(symbols USES base LIBRARIES PkgConfig::SYMBOL_LIBRARIES ${IBERTY} ${CMAKE_DL_LIBS}
                                       Threads::Threads)
