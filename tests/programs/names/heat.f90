! Every kind of Fortran procedure, each with enough work to be sampled.
module kernels
  implicit none
  interface
    module subroutine smooth(x)
      real(8), intent(inout) :: x
    end subroutine
  end interface
contains
  ! Small enough to be inlined.
  subroutine relax(x)
    real(8), intent(inout) :: x
    integer :: i
    do i = 1, 200000
      x = x * 0.999d0 + 1
    end do
  end subroutine

  subroutine sweep(x)
    real(8), intent(inout) :: x
    call relax(x)
    !$omp parallel num_threads(2) reduction(+:x)
    call relax(x)
    !$omp end parallel
    call damp()
  contains
    subroutine damp()
      integer :: i
      do i = 1, 200000
        x = x * 0.998d0 + 2
      end do
    end subroutine
  end subroutine
end module

submodule (kernels) smoothing
contains
  module subroutine smooth(x)
    real(8), intent(inout) :: x
    integer :: i
    do i = 1, 200000
      x = x * 0.997d0 + 3
    end do
  end subroutine
end submodule

subroutine Legacy(x)
  real(8), intent(inout) :: x
  integer :: i
  do i = 1, 200000
    x = x * 0.996d0 + 4
  end do
end subroutine

program heat
  use kernels
  implicit none
  integer, parameter :: rounds = 30
  real(8) :: x
  integer :: round, i
  x = command_argument_count()
  do round = 1, rounds
    call sweep(x)
    call smooth(x)
    call Legacy(x)
    !$omp parallel do num_threads(2) reduction(+:x)
    do i = 1, 400000
      x = x * 0.995d0 + 5
    end do
  end do
  print *, x
end program
