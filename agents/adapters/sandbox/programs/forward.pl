# forward.py for an image with no Python. It needs only perl-base, which every Debian and Ubuntu has.
use strict;
use IO::Select;
use IO::Socket::INET;
use IO::Socket::UNIX;
use Socket qw(IPPROTO_TCP TCP_NODELAY);

sub copy {
    my ($source, $sink) = @_;
    while (sysread $source, my $chunk, 262144) { print {$sink} $chunk or last }
    shutdown $sink, 1;
}

my $listeners = IO::Select->new(map {
    IO::Socket::INET->new(LocalAddr => "127.0.0.1:$_", Listen => 1024, ReuseAddr => 1)
        or die "port $_: $!\n"
} @ARGV);
syswrite STDOUT, "listening\n";
$SIG{CHLD} = $SIG{PIPE} = "IGNORE";
while (1) {
    for my $listener ($listeners->can_read) {
        my $client = $listener->accept or next;
        next if fork // 1;
        setsockopt $client, IPPROTO_TCP, TCP_NODELAY, 1;
        my $gateway = IO::Socket::UNIX->new(Peer => $listener->sockport) or exit;
        (fork // exit) ? copy($gateway, $client) : copy($client, $gateway);
        exit;
    }
}
