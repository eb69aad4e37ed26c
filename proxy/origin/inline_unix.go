//go:build unix

package origin

import (
	"errors"
	"net"
	"syscall"
)

const canCheckIdle = true

// silenceCheck returns a function that tells, without waiting, whether conn is open and has nothing to be read. A
// connection that is not a socket, as in tests, is taken to be so.
func silenceCheck(conn net.Conn) func() bool {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return func() bool { return true }
	}
	raw, err := socket.SyscallConn()
	var scratch [1]byte
	var result error
	read := func(fd uintptr) { _, result = syscall.Read(int(fd), scratch[:]) }
	return func() bool { return err == nil && raw.Control(read) == nil && errors.Is(result, syscall.EAGAIN) }
}
