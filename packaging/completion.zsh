#compdef sprof
# Completion for zsh. Options are read from --help, so they are always those of the program.

local program=$words[1] line name value action
local -a specs match mbegin mend
local -A actions=(
  --format '(text json folded html svg pprof gmon callgrind speedscope chrome dot llvm-sample gcc-afdo symbol-order bolt)'
  FILE _files
  DIR _directories
)

if (( CURRENT == 2 )); then
  specs=(
    {run,record}':run a command and profile it'
    'attach:profile running processes'
    'report:show a profile, or convert it'
    'diff:show what changed between two profiles'
    'top:watch a running process'
    'ctl:pause, resume, dump or clear a recording'
    'doctor:say which clocks and probes work here'
  )
  _describe command specs
  return
fi
shift words
(( CURRENT-- ))
[[ $words[1] == diff ]] && actions[--format]='(text json folded html svg)'

for line in ${(f)"$(_call_program options ${(q)program} ${(q)words[1]} --help 2>/dev/null)"}; do
  [[ $line =~ '^ {1,10}(-[^ ]*( +--[^ ]+)?)( [^ ]+)?( \.\.\.)? *(.*)' ]] || continue
  value=${match[3]# }
  for name in ${(s:,:)${match[1]// /}}; do
    action=${actions[$name]:-${actions[$value]:- }}
    [[ $value == [a-z0-9]*\|* ]] && action="(${value//\|/ })"
    specs+=("*${name}[${match[5]//[\[\]]/}]${value:+:${value//:/\\:}:$action}")
  done
done

case $words[1] in
  run|record) _arguments -S $specs '(-)*::command:_normal' ;;
  attach) _arguments $specs '*:process:_pids' ;;
  top|doctor) _arguments $specs '1:process:_pids' ;;
  ctl) _arguments $specs '1:process:_pids' '2:action:(pause resume dump clear)' ;;
  *) _arguments -S $specs '*:file:_files' ;;
esac
