// The numbers that stub_templates.S and stub_data.hpp must agree on.
#pragma once

#define STUB_SKIPPED_STACK 144  // The red zone, and two words of scratch below it.
#define STUB_SAVED_REGISTERS 5

#define CONTROL_ARC_TABLE 0
#define CONTROL_WATCHDOG 8
#define CONTROL_PROCESS 16
#define CONTROL_REPORTS_FORKS 20
#define CONTROL_HEAP_TABLES 24
#define CONTROL_SIGNALS_TO_UNBLOCK 32
#define CONTROL_OWNERS 40
#define CONTROL_THREADS 64
#define CONTROL_THREAD_BITS 8
#define CONTROL_PATCHED (CONTROL_THREADS + (8 << CONTROL_THREAD_BITS))

#define STUB_HASH 0x9e3779b1
#define STUB_HEADER_SIZE 64
#define STUB_RECORD_SIZE 32

#define ARC_TABLE_MASK 0
#define ARC_SEARCH_LENGTH 16
#define ARC_SLOT_SIZE 64
#define ARC_SITE 0
#define ARC_FUNCTION 8
#define ARC_OWNER_PROCESS 12
#define ARC_OWNER_THREAD 16
#define ARC_OWNERS_CALLS 24
#define ARC_OTHERS_CALLS 32
#define OWNERS_BY_THREAD_POINTER 1

#define THREAD_POINTER 0
#define THREAD_NEXT 8
#define THREAD_CURSOR 64

#define EVENT_TIME 0
#define EVENT_SP 8
#define EVENT_WORD 16
#define EVENT_TAG 24
#define EVENT_END_OF_LOG 7

// A nop that follows each int3 whose stub can go on without an answer.
#define HARMLESS_TRAP_MARK 0x73401f0f

// Offsets in the page of trap_handler.S.
#define TRAP_HANDLER_ENTRY 16
#define TRAP_HANDLER_SIZE 256
#define TRAP_HANDLER_ACTION 256
#define TRAP_HANDLER_FORMER_ACTION 320

// Placeholders, which the assembler finds and replaces.
#define HOLE_CONTROL 0x7a7a7a01
#define HOLE_TAG 0x7a7a7a02
#define HOLE_SEED 0x7a7a7a03
