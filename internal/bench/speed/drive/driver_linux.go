package drive

import (
	"errors"
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// silenceLimit is how long a Run waits without any answer before it gives up.
const silenceLimit = 20 * time.Second

// Driver holds open connections, each with at most one request in flight.
type Driver struct {
	options Options
	epoll   int
	links   []link
	free    chan *link // in the order in which they came free
	events  [256]unix.EpollEvent
	buffer  [128 << 10]byte

	start  time.Time
	result Result
}

type link struct {
	exchange
	index, fd      int
	due            time.Duration
	busy, answered bool
}

// Open makes the connections.
func Open(options Options) (*Driver, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	n := options.Connections
	d := &Driver{options: options, epoll: epoll, links: make([]link, n), free: make(chan *link, n)}
	for i := range d.links {
		d.links[i] = link{index: i, fd: -1}
		d.free <- &d.links[i]
	}
	for i := 0; i < n && !options.Reconnect; i++ {
		if err := d.connect(&d.links[i]); err != nil {
			d.Close()
			return nil, err
		}
	}
	return d, nil
}

// Close closes the connections.
func (d *Driver) Close() {
	for i := range d.links {
		d.links[i].disconnect()
	}
	_ = unix.Close(d.epoll)
}

// Run sends requests until the time is up or the source ends, and waits for their answers. With a rate of zero, each
// connection sends again as soon as it is answered. The first wrong answer is an error, and spoils the Driver.
func (d *Driver) Run(source Source, limit time.Duration, rate float64) (Result, error) {
	d.start, d.result = time.Now(), Result{Latencies: make([]time.Duration, 0, 1<<20)}
	sent, more, lastHeard := 0, true, time.Duration(0)
	for more || len(d.free) < len(d.links) {
		for more && len(d.free) > 0 {
			now := time.Since(d.start)
			due := now
			if rate > 0 {
				due = time.Duration(float64(sent) / rate * float64(time.Second))
			}
			if more = now < limit; !more || due > now {
				break
			}
			var err error
			if more, err = d.send(source, due); err != nil {
				return Result{}, err
			}
			sent++
		}
		heard, err := d.receive(more && rate > 0 || len(d.free) == len(d.links))
		switch now := time.Since(d.start); {
		case err != nil:
			return Result{}, err
		case heard:
			lastHeard = now
		case now-lastHeard > silenceLimit:
			return Result{}, fmt.Errorf("no answer for %s", silenceLimit)
		}
	}
	d.result.Elapsed = time.Since(d.start)
	return d.result, nil
}

func (d *Driver) send(source Source, due time.Duration) (more bool, err error) {
	l := <-d.free
	if !source(&l.Request) {
		d.free <- l
		return false, nil
	}
	l.due, l.busy, l.answered = due, true, false
	if d.options.Reconnect {
		if err := d.connect(l); err != nil {
			return false, err
		}
	}
	if n, errno := transfer(unix.SYS_SENDTO, l.fd, l.Wire, unix.MSG_NOSIGNAL); n != len(l.Wire) {
		return false, fmt.Errorf("sent %d bytes of %d: %w", n, len(l.Wire), errno)
	}
	return true, nil
}

// receive reads what has arrived. When the next request is due too soon to sleep, it only gives way to whatever else
// shares the core.
func (d *Driver) receive(hurry bool) (heard bool, err error) {
	milliseconds := 100
	if hurry {
		milliseconds = 0
	}
	n, err := unix.EpollWait(d.epoll, d.events[:], milliseconds)
	if err != nil && !errors.Is(err, unix.EINTR) {
		return false, os.NewSyscallError("epoll_wait", err)
	}
	if n <= 0 {
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		return false, nil
	}
	for _, event := range d.events[:n] {
		l := &d.links[event.Fd]
		if err := d.read(l); err != nil {
			return false, fmt.Errorf("%.60q: %w", l.Wire, err)
		}
	}
	return true, nil
}

func (d *Driver) read(l *link) (err error) {
	n, errno := transfer(unix.SYS_RECVFROM, l.fd, d.buffer[:], unix.MSG_DONTWAIT)
	switch {
	case errno != 0:
		return os.NewSyscallError("recvfrom", errno)
	case n == 0 && l.answered && d.options.Reconnect:
		l.disconnect()
	case n == 0:
		return errors.New("the server closed the connection")
	case l.answered || !l.busy:
		return errors.New("the server sent more than the answer")
	default:
		if l.answered, err = l.feed(d.buffer[:n]); !l.answered || d.options.Reconnect {
			return err
		}
	}
	l.busy = false
	d.result.Latencies = append(d.result.Latencies, time.Since(d.start)-l.due)
	d.free <- l
	return nil
}

// connect blocks, which on loopback takes no longer than the kernel's own work.
func (d *Driver) connect(l *link) (err error) {
	if l.fd, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err != nil {
		return os.NewSyscallError("socket", err)
	}
	server := d.options.Servers[l.index%len(d.options.Servers)]
	if err := unix.Connect(l.fd, &unix.SockaddrInet4{Addr: server.Addr().As4(), Port: int(server.Port())}); err != nil {
		return os.NewSyscallError("connect", err)
	}
	event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(l.index)}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(d.epoll, unix.EPOLL_CTL_ADD, l.fd, &event))
}

func (l *link) disconnect() {
	if l.fd >= 0 {
		_ = unix.Close(l.fd)
		l.fd = -1
	}
}

func transfer(call uintptr, fd int, p []byte, flags uintptr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), flags, 0, 0)
	return int(n), errno
}

// FileLimit is how many files a process may open at most.
func FileLimit() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it fails only on bad arguments
	return int(min(limit.Max, 1<<20))
}
