; Inno Setup 6.3 or later. wrap.py defines App, Icon, Version and Spanning.

[Setup]
; The CPU and CUDA builds share this, so that one replaces the other.
AppId=org.toothstudio.ToothStudio
AppName=ToothStudio
AppVersion={#Version}
DefaultDirName={autopf}\ToothStudio
DisableProgramGroupPage=yes
; Clinic staff are seldom administrators.
PrivilegesRequired=lowest
PrivilegesRequiredOverridesAllowed=dialog
ArchitecturesAllowed=x64compatible
ArchitecturesInstallIn64BitMode=x64compatible
; Version 1903, the first to honour the manifest's UTF-8.
MinVersion=10.0.18362
SetupIconFile={#Icon}
UninstallDisplayIcon={app}\toothstudio-window.exe
Compression=lzma2/fast
SolidCompression=yes
DiskSpanning={#Spanning}
WizardStyle=modern

[Tasks]
Name: "desktopicon"; Description: "{cm:CreateDesktopIcon}"

[InstallDelete]
; An earlier version's libraries must not be left among the new ones.
Type: filesandordirs; Name: "{app}\_internal"

[Files]
Source: "{#App}\*"; DestDir: "{app}"; Flags: ignoreversion recursesubdirs

[Icons]
Name: "{autoprograms}\ToothStudio"; Filename: "{app}\toothstudio-window.exe"
Name: "{autodesktop}\ToothStudio"; Filename: "{app}\toothstudio-window.exe"; Tasks: desktopicon
; For when the window does not open.
Name: "{autoprograms}\ToothStudio - check this computer"; Filename: "{cmd}"; Parameters: "/k toothstudio.exe doctor"; WorkingDir: "{app}"; IconFilename: "{app}\toothstudio.exe"

[Run]
Filename: "{app}\toothstudio-window.exe"; Description: "{cm:LaunchProgram,ToothStudio}"; Flags: nowait postinstall skipifsilent
