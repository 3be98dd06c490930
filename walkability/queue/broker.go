package queue

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
)

// Broker is NATS JetStream in this process.
type Broker struct {
	server *server.Server
	token  string
	lock   *os.File
}

// StartBroker keeps its state in a folder. With an address, it also serves workers that have the token.
func StartBroker(folder, address, token string) (*Broker, error) {
	opts := &server.Options{JetStream: true, StoreDir: folder, SyncAlways: true, NoSigs: true, DontListen: address == "", Authorization: token}
	if address != "" {
		host, port, err := net.SplitHostPort(address)
		if opts.Host = host; err == nil {
			opts.Port, err = strconv.Atoi(port)
		}
		if err != nil {
			return nil, fmt.Errorf("%q is not an address such as 0.0.0.0:4222", address)
		}
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	b := &Broker{token: token, lock: lock}
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return nil, errors.Join(fmt.Errorf("another walkability serve is using %s: stop it, or give this one its own --data", folder), lock.Close())
	}
	if b.server, err = server.NewServer(opts); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	complaints := fatalLog{make(chan string, 1), &rate.Sometimes{Interval: time.Minute}}
	b.server.SetLogger(complaints, false, false)
	b.server.Start()
	for started := time.Now(); !b.server.ReadyForConnections(50 * time.Millisecond); {
		if len(complaints.fatal) > 0 || time.Since(started) > time.Minute {
			b.Stop()
			complaints.Fatalf("it is not ready after a minute")
			return nil, fmt.Errorf("starting the broker: %s", strings.TrimSpace(<-complaints.fatal))
		}
	}
	return b, nil
}

// Connect gives a queue on this broker.
func (b *Broker) Connect() (*Queue, error) {
	return connect("", b.token, nats.InProcessServer(b.server))
}

// Stop waits until all is on disk.
func (b *Broker) Stop() {
	b.server.Shutdown()
	b.server.WaitForShutdown()
	b.lock.Close()
}

// fatalLog keeps the first reason why the broker cannot run, and passes on its errors.
type fatalLog struct {
	fatal chan string
	// refusals are thinned, since a worker with the wrong token tries twice a second.
	refusals *rate.Sometimes
}

func (l fatalLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, args...):
	default:
	}
}

func (l fatalLog) Errorf(format string, args ...any) {
	if text := "broker: " + fmt.Sprintf(format, args...); strings.Contains(text, "authentication error") {
		l.refusals.Do(func() { slog.Error(text) })
	} else {
		slog.Error(text)
	}
}
func (fatalLog) Warnf(string, ...any)   {}
func (fatalLog) Noticef(string, ...any) {}
func (fatalLog) Debugf(string, ...any)  {}
func (fatalLog) Tracef(string, ...any)  {}
