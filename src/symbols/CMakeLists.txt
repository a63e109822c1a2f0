sprof_component(symbols USES base languages
                        LIBRARIES PkgConfig::SYMBOL_LIBRARIES ${IBERTY} ${CMAKE_DL_LIBS}
                                  Threads::Threads)
