package blob

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

func descriptorLimit() int64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // after a failure, no file is made
	return int64(min(limit.Cur, math.MaxInt32))
}

// createInRAM returns nil on any failure, since the heap will do.
func createInRAM(data []byte) *os.File {
	fd, err := unix.MemfdCreate("body", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NOATIME) // it only saves time
	file := os.NewFile(uintptr(fd), "body")
	var info unix.Stat_t
	// A kernel that is set to give every such file huge pages would spend 2 MiB on a small one.
	if _, err := file.Write(data); err != nil || unix.Fstat(fd, &info) != nil || info.Blocks*512 > int64(len(data))*5/4 {
		file.Close()
		return nil
	}
	return file
}
