// The AVX2 kernel. kernel.go says what each function does, and is the same in plain Go.

#include "go_asm.h"
#include "textflag.h"

// The first cell, the row and the first column of each chunk of a group.
DATA chunkCells<>(SB)/8, $0x3830282018100800
GLOBL chunkCells<>(SB), RODATA|NOPTR, $8
DATA chunkRows<>(SB)/8, $0x0303020201010000
GLOBL chunkRows<>(SB), RODATA|NOPTR, $8
DATA chunkColumns<>(SB)/8, $0x0800080008000800
GLOBL chunkColumns<>(SB), RODATA|NOPTR, $8

// TOTAL adds the lanes of Y into the first of its lower half X.
#define TOTAL(Y, X) \
	VEXTRACTF128 $1, Y, X14; \
	VADDPS       X14, X, X;  \
	VMOVHLPS     X, X, X14;  \
	VADDPS       X14, X, X;  \
	VMOVSHDUP    X, X14;     \
	VADDSS       X14, X, X

// MISS leaves a lane of MISSES at zero only if its key is in the span that Y4 and Y5 hold.
#define MISS(OFFSET, MISSES) \
	VPADDW   OFFSET(AX), Y4, Y6; \
	VPSUBUSW Y5, Y6, Y6;         \
	VPOR     Y6, MISSES, MISSES

// HITS stores a bit for each zero in two rows of misses.
#define HITS(A, B, OFFSET) \
	VPACKSSWB B, A, A;     \
	VPCMPEQB  Y13, A, A;   \
	VPERMQ    $0xd8, A, A; \
	VPMOVMSKB A, AX;       \
	MOVL      AX, OFFSET(DI)

TEXT ·findAVX2(SB), NOSPLIT, $0-104
	MOVQ  window_base+0(FP), SI
	MOVQ  window_len+8(FP), R8
	MOVQ  keys_base+24(FP), CX
	MOVQ  planeSize+48(FP), R9
	MOVQ  spans_base+56(FP), R10
	MOVQ  spans_len+64(FP), R11
	LEAQ  (R10)(R11*8), R11
	MOVQ  hits_base+80(FP), DI
	VPXOR Y13, Y13, Y13

group:
	MOVL  group_cell(SI), AX
	LEAQ  (CX)(AX*2), AX
	MOVQ  R10, BX
	VPXOR Y0, Y0, Y0
	VPXOR Y1, Y1, Y1
	VPXOR Y2, Y2, Y2
	VPXOR Y3, Y3, Y3

plane:
	VPBROADCASTD span_shift(BX), Y4
	VPBROADCASTD span_width(BX), Y5
	MISS(0, Y0)
	MISS(32, Y1)
	MISS(64, Y2)
	MISS(96, Y3)
	LEAQ         (AX)(R9*2), AX
	ADDQ         $span__size, BX
	CMPQ         BX, R11
	JNE          plane

	HITS(Y0, Y1, 0)
	HITS(Y2, Y3, 4)
	ADDQ $8, DI
	ADDQ $group__size, SI
	DECQ R8
	JNE  group

	VZEROUPPER
	RET

TEXT ·packAVX2(SB), NOSPLIT, $0-120
	MOVQ window_base+0(FP), SI
	MOVQ window_len+8(FP), R8
	MOVQ hits_base+24(FP), R9
	MOVQ cells_base+56(FP), R12
	MOVQ marks_base+80(FP), R13
	LEAQ ·setLanes(SB), R10
	XORL DI, DI                 // chunks
	XORL DX, DX                 // pixels

	VPXOR        Y13, Y13, Y13
	VPMOVZXBD    chunkCells<>(SB), Y12
	MOVQ         distanceStride+48(FP), AX
	VMOVD        AX, X11
	VPBROADCASTD X11, Y11
	VPMOVZXBD    chunkRows<>(SB), Y0
	VPMULLD      Y0, Y11, Y11
	VPMOVZXBD    chunkColumns<>(SB), Y0
	VPADDD       Y0, Y11, Y11

group:
	MOVQ    (R9), BX
	ANDQ    group_inside(SI), BX
	VMOVQ   BX, X0
	POPCNTQ BX, BX
	ADDQ    BX, DX

	// Y1 becomes the shuffle that packs the chunks with a hit.
	VPCMPEQB  X13, X0, X1
	VPMOVMSKB X1, AX
	XORL      $0xffff, AX
	VPMOVZXBD (R10)(AX*8), Y1

	VPBROADCASTD group_cell(SI), Y2
	VPADDD       Y12, Y2, Y2
	VPERMD       Y2, Y1, Y2
	VMOVDQU      Y2, (R12)(DI*4)
	VPBROADCASTD group_distance(SI), Y2
	VPADDD       Y11, Y2, Y2
	VPSLLD       $8, Y2, Y2
	VPMOVZXBD    X0, Y0
	VPOR         Y0, Y2, Y2
	VPERMD       Y2, Y1, Y2
	VMOVDQU      Y2, (R13)(DI*4)
	POPCNTL      AX, AX
	ADDQ         AX, DI

	ADDQ $8, R9
	ADDQ $group__size, SI
	DECQ R8
	JNE  group

	MOVQ DI, chunks+104(FP)
	MOVQ DX, pixels+112(FP)
	VZEROUPPER
	RET

TEXT ·weighAVX2(SB), NOSPLIT, $0-124
	MOVQ         cells_base+0(FP), SI
	MOVQ         cells_len+8(FP), CX
	MOVQ         marks_base+24(FP), R8
	MOVQ         discord_base+48(FP), R9
	MOVQ         distances_base+72(FP), R10
	MOVQ         weights_base+96(FP), DI
	LEAQ         ·laneMasks(SB), R11
	MOVL         $0x3f800000, AX            // 1
	VMOVD        AX, X1
	VPBROADCASTD X1, Y1
	MOVL         $0x33d6bf95, AX            // leastDivisor
	VMOVD        AX, X2
	VPBROADCASTD X2, Y2
	VXORPS       Y0, Y0, Y0
	XORL         DX, DX

chunk:
	MOVL      (SI)(DX*4), AX
	MOVL      (R8)(DX*4), BX
	MOVBLZX   BX, R12
	SHRL      $8, BX
	VMOVUPS   (R9)(AX*4), Y3
	VMULPS    (R10)(BX*4), Y3, Y3
	VADDPS    Y2, Y3, Y3
	VDIVPS    Y3, Y1, Y3
	VPMOVSXBD (R11)(R12*8), Y4
	VANDPS    Y4, Y3, Y3
	VMOVUPS   Y3, (DI)
	VADDPS    Y3, Y0, Y0
	ADDQ      $32, DI
	INCQ      DX
	CMPQ      DX, CX
	JLT       chunk

	TOTAL(Y0, X0)
	VMOVSS X0, total+120(FP)
	VZEROUPPER
	RET

TEXT ·blendAVX2(SB), NOSPLIT, $0-108
	MOVQ   cells_base+0(FP), SI
	MOVQ   cells_len+8(FP), CX
	LEAQ   (SI)(CX*4), CX
	MOVQ   weights_base+24(FP), DI
	MOVQ   a_base+48(FP), R8
	MOVQ   b_base+72(FP), R9
	VXORPS Y0, Y0, Y0
	VXORPS Y1, Y1, Y1
	VXORPS Y2, Y2, Y2
	VXORPS Y13, Y13, Y13

chunk:
	MOVL     (SI), AX
	VMOVUPS  (DI), Y3
	VMOVUPS  (R8)(AX*4), Y4
	VMOVUPS  (R9)(AX*4), Y5
	VSUBPS   Y5, Y4, Y6
	VMULPS   Y3, Y4, Y4
	VMULPS   Y3, Y5, Y5
	VPCMPGTD Y13, Y3, Y3
	VANDPS   Y3, Y6, Y6
	VADDPS   Y4, Y0, Y0
	VADDPS   Y5, Y1, Y1
	VADDPS   Y6, Y2, Y2
	ADDQ     $32, DI
	ADDQ     $4, SI
	CMPQ     SI, CX
	JCS      chunk

	TOTAL(Y0, X0)
	TOTAL(Y1, X1)
	TOTAL(Y2, X2)
	VMOVSS X0, sumA+96(FP)
	VMOVSS X1, sumB+100(FP)
	VMOVSS X2, spread+104(FP)
	VZEROUPPER
	RET

TEXT ·listAVX2(SB), NOSPLIT, $0-72
	MOVQ cells_base+0(FP), SI
	MOVQ cells_len+8(FP), CX
	MOVQ marks_base+24(FP), R8
	MOVQ pixels_base+48(FP), DI
	LEAQ ·setLanes(SB), R9
	XORL DX, DX

chunk:
	MOVBLZX      (R8)(DX*4), AX
	VPMOVZXBD    (R9)(AX*8), Y0
	VPBROADCASTD (SI)(DX*4), Y1
	VPADDD       Y1, Y0, Y0
	VMOVDQU      Y0, (DI)
	POPCNTL      AX, AX
	LEAQ         (DI)(AX*4), DI
	INCQ         DX
	CMPQ         DX, CX
	JLT          chunk

	VZEROUPPER
	RET

// PIXEL adds the next pixel to one set of sums, or ends the loop.
#define PIXEL(VALUES, SQUARES, PRODUCTS) \
	CMPQ        SI, CX;                 \
	JCC         done;                   \
	MOVL        (SI), AX;               \
	ADDQ        $4, SI;                 \
	ADDQ        AX, AX;                 \
	VCVTPS2PD   (DI)(AX*8), Y12;        \
	VPERM2F128  $1, Y12, Y12, Y13;      \
	VADDPD      Y12, VALUES, VALUES;    \
	VFMADD231PD Y12, Y12, SQUARES;      \
	VFMADD231PD Y13, Y12, PRODUCTS

#define STORE(A, B, C, D, FIELD) \
	VADDPD  B, A, A; \
	VADDPD  C, A, A; \
	VADDPD  D, A, A; \
	VMOVUPD A, FIELD(AX)

TEXT ·sumAVX2(SB), NOSPLIT, $0-144
	MOVQ pixels_base+0(FP), SI
	MOVQ pixels_len+8(FP), CX
	LEAQ (SI)(CX*4), CX
	MOVQ records_base+24(FP), DI
	VZEROALL

pixels:
	PIXEL(Y0, Y4, Y8)
	PIXEL(Y1, Y5, Y9)
	PIXEL(Y2, Y6, Y10)
	PIXEL(Y3, Y7, Y11)
	JMP pixels

done:
	LEAQ total+48(FP), AX
	STORE(Y0, Y1, Y2, Y3, moments_values)
	STORE(Y4, Y5, Y6, Y7, moments_squares)
	STORE(Y8, Y9, Y10, Y11, moments_products)
	VZEROUPPER
	RET
