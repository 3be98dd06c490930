//go:build !amd64

package estarfm

func fastestKernel() kernel { return portable }
