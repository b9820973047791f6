"""The servers that can be asked for by name, and how each is run.

The shell lines run in the server's own folder, on the host's programs or in its official image.
They read $PORT, $DB_NAME, $DB_USER and $DB_PASSWORD, and keep all that lasts in ./data.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Server:
    title: str
    port: int
    images: tuple[str, ...]  # The official one, and then others that hold the same programs.
    default_version: str
    package: str  # Debian's and Ubuntu's.
    programs: tuple[str, ...]  # Any one of them shows that the server is installed.
    folders: tuple[str, ...]  # Patterns for where distributions put the programs, off the PATH.
    create: str
    start: str
    ready: str
    # What commands get. Filled with {port}, {name}, {user}, {password}, and {login} for a URL.
    gives: Mapping[str, str]
    # For `name`, `user` and `password`: the image's variables that set it, and then the default.
    settings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


_POSTGRES = Server(
    title="PostgreSQL",
    port=5432,
    images=("postgres", "postgis/postgis", "pgvector/pgvector", "timescale/timescaledb"),
    default_version="17",
    package="postgresql",
    programs=("initdb",),
    folders=("/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin"),
    create=r"""
        initdb -D data -U "$DB_USER" --auth=trust --no-sync --wal-segsize=1 \
            --encoding=UTF8 --locale="$LANG"
        quoted=$(printf %s "$DB_NAME" | sed 's/"/""/g')
        [ "$DB_NAME" = postgres ] ||
            printf 'CREATE DATABASE "%s"\n' "$quoted" | postgres --single -F -D data postgres
    """,
    start="""
        chmod 700 data
        exec postgres -D data -p "$PORT" -c listen_addresses=localhost \
            -c unix_socket_directories= -c fsync=off -c full_page_writes=off
    """,
    ready='pg_isready -q -h 127.0.0.1 -p "$PORT" -U "$DB_USER" -d postgres',
    gives={
        "DATABASE_URL": "postgresql://{login}",
        "PGHOST": "127.0.0.1",
        "PGPORT": "{port}",
        "PGUSER": "{user}",
        "PGPASSWORD": "{password}",
        "PGDATABASE": "{name}",
    },
    settings={
        "name": ("POSTGRES_DB", "POSTGRES_USER", "postgres"),
        "user": ("POSTGRES_USER", "postgres"),
        "password": ("POSTGRES_PASSWORD", "postgres"),
    },
)

_REDIS = Server(
    title="Redis",
    port=6379,
    images=("redis",),
    default_version="7",
    package="redis-server",
    programs=("redis-server",),
    folders=(),
    create="mkdir data",
    # With a save point, however distant, Redis writes its data when it is asked to end.
    start='exec redis-server --port "$PORT" --bind 127.0.0.1 --dir data --save 86400 1',
    ready='[ "$(redis-cli -p "$PORT" ping)" = PONG ]',
    gives={"REDIS_URL": "redis://127.0.0.1:{port}/0"},
)

# Either server stands in for the other on a host, since distributions ship only one of them.
_MYSQL_OPTIONS = """
    server=$(command -v mariadbd || command -v mysqld)
    set -- --no-defaults --datadir="$PWD/data" --innodb-flush-log-at-trx-commit=0
"""
_MYSQL = Server(
    title="MySQL",
    port=3306,
    images=("mysql",),
    default_version="8",
    package="default-mysql-server",
    programs=("mariadbd", "mysqld"),
    folders=("/usr/sbin", "/usr/libexec"),
    create=_MYSQL_OPTIONS
    + """
        case $server in
            *mariadbd) mariadb-install-db "$@" --innodb-log-file-size=8M --skip-test-db \
                --skip-name-resolve --auth-root-authentication-method=normal ;;
            *) "$server" "$@" --initialize-insecure ;;
        esac
    """,
    start=_MYSQL_OPTIONS
    + r"""
        case $server in *mariadbd) set -- "$@" --innodb-log-file-size=8M ;; esac
        text() { printf %s "$1" | sed "s/[\\\\']/&&/g"; }
        {
            printf 'CREATE DATABASE IF NOT EXISTS `%s`;\n' "$(echo "$DB_NAME" | sed 's/`/``/g')"
            account() {
                who="'$(text "$1")'@'$3'"
                printf '%s\n' "CREATE USER IF NOT EXISTS $who;" \
                    "ALTER USER $who IDENTIFIED BY '$(text "$2")';" \
                    "GRANT ALL ON *.* TO $who WITH GRANT OPTION;"
            }
            for host in localhost 127.0.0.1; do
                account root "${MARIADB_ROOT_PASSWORD:-$MYSQL_ROOT_PASSWORD}" $host
                account "$DB_USER" "$DB_PASSWORD" $host
            done
        } > "$TMPDIR/accounts.sql"
        exec "$server" "$@" --port="$PORT" --bind-address=127.0.0.1 --skip-name-resolve \
            --socket="$TMPDIR/socket" --pid-file="$TMPDIR/pid" --secure-file-priv="$TMPDIR" \
            --character-set-server=utf8mb4 --init-file="$TMPDIR/accounts.sql"
    """,
    ready="""
        MYSQL_PWD=$DB_PASSWORD "$(command -v mariadb || command -v mysql)" --no-defaults \
            -h 127.0.0.1 -P "$PORT" -u "$DB_USER" -e 'SELECT 1'
    """,
    gives={
        "DATABASE_URL": "mysql://{login}",
        "MYSQL_URL": "mysql://{login}",
        "MYSQL_HOST": "127.0.0.1",
        "MYSQL_TCP_PORT": "{port}",
        "MYSQL_USER": "{user}",
        "MYSQL_PASSWORD": "{password}",
        "MYSQL_DATABASE": "{name}",
    },
    settings={
        "name": ("MARIADB_DATABASE", "MYSQL_DATABASE", "app"),
        "user": ("MARIADB_USER", "MYSQL_USER", "root"),
        "password": (
            *("MARIADB_PASSWORD", "MYSQL_PASSWORD"),
            *("MARIADB_ROOT_PASSWORD", "MYSQL_ROOT_PASSWORD", ""),
        ),
    },
)

# Where two give the same variable, the earlier one here wins.
KNOWN = {
    "postgres": _POSTGRES,
    "redis": _REDIS,
    "mysql": _MYSQL,
    "mariadb": replace(
        _MYSQL, title="MariaDB", images=("mariadb",), default_version="11", package="mariadb-server"
    ),
}
