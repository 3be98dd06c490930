package estarfm

import "golang.org/x/sys/cpu"

func fastestKernel() kernel {
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasPOPCNT {
		return kernel{findAVX2, packAVX2, weighAVX2, blendAVX2, listAVX2, sumAVX2}
	}
	return portable
}

// setLanes lists the set bits of each byte, which is the shuffle that packs those lanes of a vector to its front.
// laneMasks has all ones in those lanes.
//
//nolint:unused // The assembly reads them.
var setLanes, laneMasks = func() (lanes [256][chunkWidth]uint8, masks [256][chunkWidth]int8) {
	for mask := range lanes {
		packed := lanes[mask][:0]
		for lane := range uint8(chunkWidth) {
			if mask>>lane&1 != 0 {
				packed, masks[mask][lane] = append(packed, lane), -1
			}
		}
	}
	return lanes, masks
}()

//go:noescape
func findAVX2(window []group, keys []uint16, planeSize int, spans []span, hits []uint64)

//go:noescape
func packAVX2(window []group, hits []uint64, distanceStride int, cells, marks []int32) (chunks, pixels int)

//go:noescape
func weighAVX2(cells, marks []int32, discord, distances, weights []float32) (total float32)

//go:noescape
func blendAVX2(cells []int32, weights, a, b []float32) (sumA, sumB, spread float32)

//go:noescape
func listAVX2(cells, marks, pixels []int32)

//go:noescape
func sumAVX2(pixels []int32, records []record) (total moments)
