# shellcheck shell=bash
# Completion for bash. Options are read from --help, so they are always those of the program.

_sprof_offer() {
  mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

# The start of each option's line in --help: "-o,--output FILE", "--sort self|total".
_sprof_options() {
  "$1" "$2" --help 2>/dev/null | sed -nE 's/^ {1,10}(-[^ ]*( +--[^ ]+)?( [^ ]+)?).*/\1/p'
}

_sprof_value() {
  case $1:$2 in
    diff:--format) _sprof_offer -W 'text json folded html svg' ;;
    *:--format) _sprof_offer -W 'text json folded html svg pprof gmon callgrind speedscope chrome dot llvm-sample gcc-afdo symbol-order bolt' ;;
    *) _sprof_offer -W "$(sed -nE "s/.*$2 ([a-z0-9|]+)$/\1/p" <<<"$options" | tr '|' ' ')" ;;
  esac
}

# Where this offers nothing, bash completes file names.
_sprof() {
  local current=$2 command=${COMP_WORDS[1]} options word index pending='' operands=0
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    _sprof_offer -W 'run record attach report diff top ctl doctor --help --version'
    return
  fi

  options=$(_sprof_options "$1" "$command")
  for ((index = 2; index < COMP_CWORD; ++index)); do
    word=${COMP_WORDS[index]}
    # bash splits words at these, as in --label KEY=VALUE.
    if [[ $word == [=:@] ]]; then
      pending=${pending:-value}
    elif [[ -n $pending ]]; then
      pending=''
    elif [[ $word != -* ]]; then
      ((++operands))
    elif grep -E ' [^ -]' <<<"$options" | tr ', ' '\n' | grep -qxFe "$word"; then
      pending=$word
    fi
  done

  if [[ $command == @(run|record) ]] && ((operands > 0)); then
    return
  elif [[ -n $pending ]]; then
    _sprof_value "$command" "$pending"
  elif [[ $current == -* ]]; then
    _sprof_offer -W "$(tr ', ' '\n' <<<"$options" | grep '^--')"
  elif [[ $command == @(run|record) && $current != */* ]]; then
    _sprof_offer -c
  elif [[ $command == ctl ]] && ((operands > 0)); then
    _sprof_offer -W 'pause resume dump clear'
  elif [[ $command == @(attach|top|ctl|doctor) ]]; then
    _sprof_offer -W "$(cd /proc && echo [0-9]*)"
  fi
}

complete -o default -F _sprof sprof
