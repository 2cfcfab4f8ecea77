"""Who reaches which project. Admins reach them all, and are left to the caller."""

from sqlalchemy import Connection, bindparam, false, not_, or_, select, union_all

from firelane_store.schema.organization import group_members, project_groups, project_people, projects, users

# An owner maintains a project only while it is private.
_GRANTS = union_all(
    select(
        projects.c.name.label("project"),
        projects.c.owner.label("user_id"),
        not_(projects.c.shared).label("maintains"),
    ),
    select(*project_people.c["project", "user_id", "maintains"]),
    select(project_groups.c.project, group_members.c.user_id, project_groups.c.maintains).join(
        group_members, group_members.c.group_name == project_groups.c.group_name
    ),
).subquery()

_REACHED = union_all(
    select(_GRANTS.c.project, _GRANTS.c.maintains).where(_GRANTS.c.user_id == bindparam("user")),
    select(projects.c.name, false()).where(projects.c.shared),
)
_ENABLED = select(users.c.id).where(users.c.disabled_at.is_(None))


def of(connection: Connection, user: str) -> tuple[set[str], set[str]]:
    """The projects that they read, and those of them that they maintain unless they are a viewer."""
    rows = connection.execute(_REACHED, {"user": user}).all()
    return {project for project, _ in rows}, {project for project, maintains in rows if maintains}


def maintainers(connection: Connection, project: str) -> set[str]:
    """The ids of those who may change what is in it without being admins for that."""
    granted = select(_GRANTS.c.user_id).where(_GRANTS.c.project == project, _GRANTS.c.maintains)
    return set(connection.scalars(_ENABLED.where(users.c.id.in_(granted), users.c.role != "viewer")))


def readers(connection: Connection, project: str) -> set[str]:
    """The ids of all who may read it, admins too."""
    granted = select(_GRANTS.c.user_id).where(_GRANTS.c.project == project)
    shared = select(projects.c.name).where(projects.c.name == project, projects.c.shared).exists()
    reads = or_(users.c.role == "admin", users.c.id.in_(granted), shared)
    return set(connection.scalars(_ENABLED.where(reads)))


def may_read(connection: Connection, name: str, project: str) -> bool:
    """For a person as history names them, such as the author of a version."""
    return connection.scalar(select(users.c.id).where(users.c.name == name)) in readers(connection, project)
