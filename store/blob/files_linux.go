package blob

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

func descriptorLimit() int64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // after a failure, no file is made
	return int64(min(limit.Cur, math.MaxInt32))
}

func createInRAM(data []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("body", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_NOATIME) // it only saves time
	file := os.NewFile(uintptr(fd), "body")
	var info unix.Stat_t
	if _, err = file.Write(data); err == nil {
		err = unix.Fstat(fd, &info)
	}
	if err == nil && info.Blocks*512 > int64(len(data)+2*os.Getpagesize()) {
		err = errors.ErrUnsupported // a kernel that gives every such file huge pages would spend 2 MiB on each
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
