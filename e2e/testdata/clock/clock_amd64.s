#include "textflag.h"

// takeOverClock puts shiftedClock in the place of the vDSO's clock_gettime.
TEXT ·takeOverClock(SB), NOSPLIT, $0
	LEAQ shiftedClock<>(SB), AX
	MOVQ AX, runtime·vdsoClockgettimeSym(SB)
	RET

// shiftedClock is called like C's clock_gettime, and adds the shift to CLOCK_REALTIME alone.
TEXT shiftedClock<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ  $228, AX
	SYSCALL
	TESTL DI, DI
	JNE   done
	MOVQ  ·shift(SB), CX
	MOVQ  (CX), CX
	ADDQ  CX, (SI)

done:
	RET
