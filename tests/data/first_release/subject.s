# The program behind the recordings in this folder, which the first release of sprof wrote:
#
#   gcc -nostdlib -static -Wl,-Ttext=0x401000 subject.s -o subject
#   sprof run -o rank0.out --label rank=0 --time work --calls 'absent@lib*' ./subject
#   sprof run -o rank1.out --label rank=1 --time work ./subject
#   sprof run -o wall.out --wall ./subject
#   sprof report rank0.out rank1.out -o sum.pb.gz
#
# heap.pb.gz is that release's conversion of a heap profile, and json/ holds what it printed for the
# commands in test_report_first_release.py.
#
# It is assembly so that every toolchain gives the same addresses. Never write the files again.
        .text
        .globl  _start
        .type   _start, @function
_start: .cfi_startproc
        .cfi_undefined rip
        call    work
        call    work
        call    work
        push    $50000000
        push    $0
        mov     %rsp, %rdi
        xor     %esi, %esi
        mov     $35, %eax  # nanosleep
        syscall
        xor     %edi, %edi
        mov     $231, %eax  # exit_group
        syscall
        .cfi_endproc
        .size   _start, . - _start

        .type   work, @function
work:   .cfi_startproc
        mov     $3000000, %ecx
        .ifdef  REBUILT
        nopl    0(%rax)
        .endif
1:      .rept   8
        imul    $1000003, %rax, %rax
        .endr
        dec     %ecx
        jnz     1b
        ret
        .cfi_endproc
        .size   work, . - work
